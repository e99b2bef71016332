package validity

// tableSize bounds one generation of a table, so that a table remembers between
// one and two times this many tags.
const tableSize = 1 << 16

// A table holds the position at which each recent tag was last invalidated.
type table struct {
	young, old map[Tag]uint64
	oldUpTo    uint64 // the last position in old
	floor      uint64 // of positions before this one, nothing is known
}

// record notes an invalidation. Positions must not decrease.
func (t *table) record(tag Tag, position uint64) {
	if tag == Everything {
		*t = table{floor: position}
		return
	}
	if len(t.young) >= tableSize {
		t.floor = max(t.floor, t.oldUpTo)
		t.old, t.young, t.oldUpTo = t.young, nil, position
	}
	if t.young == nil {
		t.young = map[Tag]uint64{}
	}
	t.young[tag] = position
}

// untouched reports whether none of the tags was invalidated after position.
func (t *table) untouched(tags []Tag, position uint64) bool {
	if position < t.floor {
		return false
	}
	for _, tag := range tags {
		if t.young[tag] > position || position < t.oldUpTo && t.old[tag] > position {
			return false
		}
	}
	return true
}
