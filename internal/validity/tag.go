package validity

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// A Tag is the hash of a tag's name. It is the same on every instance and in
// every release. A collision purges too much, never too little.
type Tag uint64

// Everything is the tag that every entry carries.
const Everything Tag = 0

// TagOf returns the tag with the given name, in parts.
func TagOf(parts ...string) Tag {
	name := make([]byte, 0, 128)
	for _, part := range parts {
		name = append(binary.AppendUvarint(name, uint64(len(part))), part...)
	}
	return Tag(max(xxhash.Sum64(name), 1))
}

// AppendTags appends the stored form of tags: eight bytes each.
func AppendTags(dst []byte, tags []Tag) []byte {
	for _, tag := range tags {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(tag))
	}
	return dst
}

// ParseTags reads what AppendTags wrote.
func ParseTags(data []byte) (tags []Tag, ok bool) {
	tags = make([]Tag, len(data)/8)
	for i := range tags {
		tags[i] = Tag(binary.LittleEndian.Uint64(data[8*i:]))
	}
	return tags, len(data)%8 == 0
}
