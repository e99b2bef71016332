package sharedlog

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	blockTime = time.Second
	pollTime  = 20 * time.Millisecond // on a client that cannot spare a connection to block on
)

// tail applies records as they are appended.
func (f *Follower) tail() {
	for delay := retryDelay; f.life.Err() == nil; {
		if f.Log.Head().Epoch == 0 && f.await(f.Sync()) == nil {
			continue
		}
		if f.Log.Head().Epoch != 0 {
			err := f.tailEpoch()
			if err == nil {
				delay = retryDelay
				continue
			}
			if _, refused := errors.AsType[redis.Error](err); refused {
				f.Warn(err)
			}
			f.Sync() // a lost connection may be a lost log
		}
		f.sleep(delay)
		delay = min(2*delay, blockTime)
	}
}

func (f *Follower) sleep(d time.Duration) {
	select {
	case <-f.life.Done():
	case <-time.After(d):
	}
}

func (f *Follower) await(r *Round) error {
	select {
	case <-r.Done:
		return r.Err
	case <-f.life.Done():
		return f.life.Err()
	}
}

// tailEpoch returns nil when the epoch changes, because the master may have too.
func (f *Follower) tailEpoch() error {
	own, err := f.dial()
	if err != nil {
		return err
	}
	client, block := redis.Cmdable(f.Client), time.Duration(-1)
	if own != nil {
		defer own.Close()
		defer context.AfterFunc(f.life, func() { _ = own.Close() })()
		client, block = own, blockTime
	}
	epoch := f.Log.Head().Epoch
	for head := f.Log.Head(); head.Epoch == epoch && f.life.Err() == nil; head = f.Log.Head() {
		ctx, cancel := context.WithTimeout(f.life, 3*blockTime)
		streams, err := client.XRead(ctx, &redis.XReadArgs{Streams: []string{f.Key, formatID(head)}, Count: pageSize, Block: block}).Result()
		cancel()
		switch {
		case errors.Is(err, redis.Nil):
			if own == nil {
				f.sleep(pollTime)
			}
		case err != nil:
			return err
		case len(streams) == 1 && !f.apply(streams[0].Messages):
			if err := f.await(f.Sync()); err != nil {
				return err
			}
			if f.Log.Head() == head {
				return errMoved
			}
		}
	}
	return nil
}

// dial returns a connection of the follower's own to the log's server, or nil if the
// client does not say how to make one. A blocked read on the user's client would take a
// connection from its pool for good, and could not be interrupted.
func (f *Follower) dial() (_ *redis.Client, err error) {
	var node interface{ Options() *redis.Options }
	switch c := f.Client.(type) {
	case interface{ Options() *redis.Options }:
		node = c
	case *redis.ClusterClient:
		node, err = c.MasterForKey(f.life, f.Key)
	case *redis.Ring:
		node, err = c.GetShardClientForKey(f.Key)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	o := node.Options()
	return redis.NewClient(&redis.Options{
		Network: o.Network, Addr: o.Addr, Dialer: o.Dialer, TLSConfig: o.TLSConfig, OnConnect: o.OnConnect,
		Protocol: o.Protocol, DB: o.DB, ClientName: o.ClientName,
		Username: o.Username, Password: o.Password, AuthEmptyPassword: o.AuthEmptyPassword,
		CredentialsProvider:          o.CredentialsProvider,
		CredentialsProviderContext:   o.CredentialsProviderContext,
		StreamingCredentialsProvider: o.StreamingCredentialsProvider,

		// The first error ends this client, so it needs none of its own recovery.
		MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}), nil
}
