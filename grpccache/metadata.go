package grpccache

import (
	"strconv"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/corralcache/corral/metrics"
)

// The metadata that the cache adds to a response. It is in the header of a reply and
// in the trailer of an error, because gRPC does not retry a call that got a header.
const (
	// StatusKey is "hit", "stale", "coalesced" (another caller's load), "miss",
	// "bypass" or "failed".
	StatusKey = "corral-status"
	// AgeKey is the whole seconds since a handler produced what the cache served.
	AgeKey = "corral-age"
	// ReasonKey is why a call bypassed or its result was not stored: a [metrics.Reason].
	ReasonKey = "corral-reason"
)

// A report is what the cache says about an answer.
type report struct {
	status metrics.Status
	reason metrics.Reason
	age    time.Duration // in whole seconds
}

// addTo returns md, which may be nil, with the report in place of any other cache's.
func (r report) addTo(md metadata.MD) metadata.MD {
	if md == nil {
		md = make(metadata.MD, 2)
	}
	removeReport(md)
	word := r.status.String()
	if r.status == metrics.MemoryHit || r.status == metrics.RedisHit {
		word = "hit"
	}
	md[StatusKey] = []string{word}
	if r.age > 0 || r.status.Cached() {
		md[AgeKey] = []string{strconv.FormatInt(int64(r.age/time.Second), 10)}
	}
	if r.reason != 0 {
		md[ReasonKey] = []string{r.reason.String()}
	}
	return md
}

// removeReport takes the report of a cache further on out of md, and returns its age.
func removeReport(md metadata.MD) (age time.Duration) {
	if ages := md[AgeKey]; len(ages) > 0 {
		if seconds, err := strconv.ParseUint(ages[0], 10, 31); err == nil {
			age = time.Duration(seconds) * time.Second
		}
	}
	delete(md, StatusKey)
	delete(md, AgeKey)
	delete(md, ReasonKey)
	return age
}

// An envelope is what comes with a reply or an error.
type envelope struct {
	header, trailer metadata.MD
	compressor      string // the handler's choice, if it made one
}

// with returns the envelope with a report in it. It may change the envelope's maps.
func (e envelope) with(r report, failed bool) envelope {
	if failed {
		e.trailer = r.addTo(e.trailer)
	} else {
		e.header = r.addTo(e.header)
	}
	return e
}

func (e envelope) clone() envelope {
	return envelope{cloneMD(e.header), cloneMD(e.trailer), e.compressor}
}

func cloneMD(md metadata.MD) metadata.MD {
	if len(md) == 0 {
		return nil
	}
	return md.Copy()
}
