package cache

import (
	"bytes"
	"errors"
	"reflect"
	"sync/atomic"

	"github.com/corralcache/corral/internal/jsonvalue"
	"github.com/corralcache/corral/metrics"
)

// An item is the stored form of a Resource's value.
type item[T any] struct {
	missing   bool
	data      []byte
	value     *T // to copy from, if the codec can copy
	valueSize int
	spare     atomic.Pointer[T] // decoded to check it, and free for the first caller to take
}

func (it *item[T]) Body() []byte { return it.data }

func (it *item[T]) AppendHead(dst []byte) []byte {
	if it.missing {
		return append(dst, 1)
	}
	return dst
}

func (it *item[T]) Size() int { return 64 + cap(it.data) + it.valueSize }

func (it *item[T]) hold(value *T) { it.value, it.valueSize = value, jsonvalue.Size(value) }

// An itemCodec turns values into items, and items into values that callers own.
type itemCodec[T any] struct {
	marshal   func(T) ([]byte, error)
	unmarshal func([]byte) (T, error)
	isJSON    bool
	validate  func(T) error
	clone     func(T) T // nil if a copy has to be decoded
}

func newItemCodec[T any](cfg ResourceConfig[T]) (c itemCodec[T], err error) {
	c.validate, c.clone = cfg.Validate, cfg.Clone
	switch {
	case (cfg.Marshal == nil) != (cfg.Unmarshal == nil):
		return c, errors.New("only one of ResourceConfig.Marshal and Unmarshal is set: set both, or neither for JSON")
	case cfg.Marshal == nil:
		c.isJSON = true
		c.marshal, c.unmarshal, err = jsonvalue.Codec[T]()
	default:
		// A user's codec may keep, or hand out, the bytes that pass through it.
		c.marshal = func(value T) ([]byte, error) {
			data, err := cfg.Marshal(value)
			return bytes.Clone(data), err
		}
		c.unmarshal = func(data []byte) (T, error) { return cfg.Unmarshal(bytes.Clone(data)) }
	}
	if c.validate == nil {
		c.validate = func(T) error { return nil }
	}
	switch {
	case c.clone != nil:
	case jsonvalue.Immutable(reflect.TypeFor[T]()):
		c.clone = func(value T) T { return value }
	case c.isJSON:
		c.clone = jsonvalue.Copier[T]()
	}
	return c, err
}

func (c *itemCodec[T]) encode(value T) (*item[T], metrics.Reason) {
	if c.validate(value) != nil {
		return nil, metrics.Rejected
	}
	data, err := c.marshal(value)
	if err != nil {
		return nil, metrics.Unsupported
	}
	it := &item[T]{data: data}
	if c.clone != nil && !c.isJSON {
		it.hold(new(c.clone(value)))
		return it, 0
	}
	// Hits get what was decoded, so that memory and Redis give the same value.
	decoded, err := c.unmarshal(data)
	if err != nil || c.isJSON && !jsonvalue.Survived(&value, &decoded) {
		return nil, metrics.Unsupported
	}
	if c.clone != nil {
		it.hold(&decoded)
	}
	return it, 0
}

func (c *itemCodec[T]) decode(head, body []byte) (*item[T], error) {
	it := &item[T]{missing: len(head) > 0, data: body}
	if it.missing {
		return it, nil
	}
	value, err := c.unmarshal(body)
	if err == nil {
		err = c.validate(value)
	}
	if c.clone != nil {
		it.hold(&value)
	} else {
		it.spare.Store(&value)
	}
	return it, err
}

func (c *itemCodec[T]) open(it *item[T]) (value T, err error) {
	switch {
	case it.missing:
		return value, ErrNotFound
	case it.value != nil:
		return c.clone(*it.value), nil
	case it.spare.Load() != nil:
		if spare := it.spare.Swap(nil); spare != nil {
			return *spare, nil
		}
	}
	return c.unmarshal(it.data)
}
