package sharedlog

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/corralcache/corral/internal/redistier"
	"github.com/corralcache/corral/internal/validity"
)

// The log is one stream. A record's id is its position, "epoch-seq". Its field s
// is the run_id of the server that began the epoch, and its field t is a version
// byte and then tags.
const (
	maxRecords    = 50_000
	tagsPerRecord = 32
	pageSize      = 1000
	recordVersion = "\x01"
)

// appendScript begins a new epoch if the log cannot be trusted, appends records,
// and returns the last id and the server's run_id.
//
// A restart from an old snapshot, or a failover, leaves a flawless log that lacks a
// purge, so a new run_id ends the epoch. Where INFO is forbidden, the sign of a new
// server is that it did not know this script.
const appendScript = `
local log, epochSeen, seqSeen, epochNext, unknown, cap = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4], ARGV[5]
local info = redis.pcall('INFO', 'server')
local server = type(info) == 'string' and string.match(info, 'run_id:(%x+)') or ''

-- Redis does not say which command of a script it refused.
local function call(command, ...)
  local reply = redis.pcall(command, log, ...)
  if type(reply) == 'table' and reply.err and not string.find(reply.err, 'WRONGTYPE') then
    error({err = reply.err .. ' (' .. command .. ')'})
  end
  return reply
end

local records = call('XREVRANGE', '+', '-', 'COUNT', 1)
local last = type(records) == 'table' and records[1]
local epoch, seq, trusted
if last then
  epoch, seq = string.match(last[1], '(%d+)-(%d+)')
  seq = tonumber(seq)
  trusted = #epoch == #epochNext and last[2][1] == 's' and (epoch > epochSeen or epoch == epochSeen and seq >= seqSeen)
  if server == '' then
    trusted = trusted and (unknown == '0' or epoch == epochNext) -- the client may have sent this twice
    server = trusted and last[2][2] or ''
  else
    trusted = trusted and last[2][2] == server
  end
end

local function add(tags)
  seq = seq + 1
  call('XADD', 'MAXLEN', '~', cap, epoch .. '-' .. string.format('%d', seq), 's', server, 't', tags)
end
if not trusted then
  if last and #epoch == #epochNext and epoch >= epochNext then -- the caller's clock is behind
    epochNext = string.format('%.0f', string.sub(epoch, 1, 13) + 1) .. string.sub(epochNext, 14)
  end
  call('DEL')
  epoch, seq = epochNext, 0
  add('\1')
end
for i = 6, #ARGV do add(ARGV[i]) end
return {epoch .. '-' .. string.format('%d', seq), server}
`

type stream struct {
	client redis.UniversalClient
	key    string
	source string
	sha    string
}

func newStream(client redis.UniversalClient, key string) *stream {
	// The comment makes the script this log's own, so that no other namespace can
	// teach it to a new server.
	source := "-- " + key + appendScript
	return &stream{client, key, source, redis.NewScript(source).Hash()}
}

// A state is what the log looks like to a reader.
type state struct {
	end    validity.Position
	server string           // its run_id, if that is known
	page   []redis.XMessage // the first records that the reader has not seen
}

// append adds tags to the log, and returns its state, in one round trip.
func (s *stream) append(ctx context.Context, seen validity.Position, tags []validity.Tag) (state, error) {
	const unknownFlag, fixedArgs = 3, 5
	args := []any{seen.Epoch, seen.Seq, nextEpoch(seen.Epoch), 0, maxRecords}
	for chunk := range slices.Chunk(tags, tagsPerRecord) {
		args = append(args, validity.AppendTags([]byte(recordVersion), chunk))
	}
	pipe := s.client.Pipeline()
	script, records := pipe.EvalSha(ctx, s.sha, []string{s.key}, args...), read(ctx, pipe, s.key, seen)
	redistier.Exec(ctx, pipe)
	if redis.HasErrorPrefix(script.Err(), "NOSCRIPT") {
		// Redis remembers a script that fails too. So it is taught this one only after a
		// copy has dealt with the log of what may be a new server.
		first := slices.Clone(args[:fixedArgs])
		first[unknownFlag] = 1
		if script = s.client.Eval(ctx, s.source+"--", []string{s.key}, first...); script.Err() == nil {
			script = s.client.Eval(ctx, s.source, []string{s.key}, args...)
		}
	}
	reply, err := script.StringSlice()
	if err != nil {
		return state{}, err
	}
	if len(reply) != 2 {
		return state{}, fmt.Errorf("the log's script replied %q", reply)
	}
	end, err := parseID(reply[0])
	return state{end, reply[1], records.Val()}, err
}

func read(ctx context.Context, client redis.Cmdable, key string, after validity.Position) *redis.XMessageSliceCmd {
	after.Seq++
	return client.XRangeN(ctx, key, formatID(after), "+", pageSize)
}

// nextEpoch returns a random epoch of 19 digits that is larger than after. Epochs
// grow so that an old one which comes back is seen to be old.
func nextEpoch(after uint64) uint64 {
	const randomBits = 20
	return max(1<<62|uint64(time.Now().UnixMilli())<<randomBits, after+1) + rand.Uint64N(1<<randomBits)
}

func formatID(p validity.Position) string {
	return strconv.FormatUint(p.Epoch, 10) + "-" + strconv.FormatUint(p.Seq, 10)
}

func parseID(id string) (p validity.Position, err error) {
	epoch, seq, _ := strings.Cut(id, "-")
	if p.Epoch, err = strconv.ParseUint(epoch, 10, 64); err == nil {
		p.Seq, err = strconv.ParseUint(seq, 10, 64)
	}
	return p, err
}

// parseRecord reads a record that this release cannot read as a purge of everything.
func parseRecord(m redis.XMessage) (validity.Position, []validity.Tag) {
	at, _ := parseID(m.ID) // Redis writes ids; a zero position is in no epoch
	field, _ := m.Values["t"].(string)
	payload, known := strings.CutPrefix(field, recordVersion)
	tags, whole := validity.ParseTags([]byte(payload))
	if !known || !whole {
		tags = []validity.Tag{validity.Everything}
	}
	return at, tags
}
