package keys

import (
	"encoding/binary"
	"iter"
)

// A Kind says what a part of a key is, and so whether it may be shown.
type Kind byte

// The kinds of part.
const (
	Plain      Kind = iota // part of the address, and safe to show: host, path, identity
	Opaque                 // part of the address, and may hold a secret: a query, a message
	Header                 // a header or metadata value, which may hold a secret
	Credential             // a credential
)

// A Part is one named value in a key.
type Part struct {
	Kind        Kind
	Name, Value string
}

// A Key is a list of parts, each length-prefixed, so that no two lists have the
// same bytes. The zero Key is empty and ready to use.
type Key []byte

// Add appends a part.
func (k *Key) Add(kind Kind, name, value string) {
	*k = appendText(appendText(append(*k, byte(kind)), name), value)
}

// AddFunc appends a part whose value is what appendValue appends to its argument.
func (k *Key) AddFunc(kind Kind, name string, appendValue func([]byte) []byte) {
	b := append(appendText(append(*k, byte(kind)), name), longLength, 0, 0, 0, 0)
	start := len(b)
	b = appendValue(b)
	if size := len(b) - start; size < longLength {
		b = append(append(b[:start-5], byte(size)), b[start:]...)
	} else {
		binary.LittleEndian.PutUint32(b[start-4:], uint32(size))
	}
	*k = b
}

// longLength marks a length that is in the next four bytes rather than this one.
const longLength = 255

func appendText(b []byte, text string) []byte {
	if len(text) < longLength {
		return append(append(b, byte(len(text))), text...)
	}
	return append(binary.LittleEndian.AppendUint32(append(b, longLength), uint32(len(text))), text...)
}

// Parts yields the parts that were added, in order.
func (k Key) Parts() iter.Seq[Part] {
	return func(yield func(Part) bool) {
		rest := string(k)
		text := func() (s string) {
			start, size := 1, int(rest[0])
			if size == longLength {
				start, size = 5, int(binary.LittleEndian.Uint32([]byte(rest[1:5])))
			}
			s, rest = rest[start:start+size], rest[start+size:]
			return s
		}
		for rest != "" {
			kind := Kind(rest[0])
			rest = rest[1:]
			if !yield(Part{kind, text(), text()}) {
				return
			}
		}
	}
}
