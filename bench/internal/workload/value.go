package workload

import "slices"

// A Flat is a value that assignment copies whole.
type Flat struct {
	Stamp, Name, Description string
	ID, PriceCents           int64
	Rating                   float64
	InStock                  bool
}

// NewFlat returns the flat value with the given stamp.
func NewFlat(stamp string) Flat {
	return Flat{Stamp: stamp, Name: "Walnut desk", Description: Filler(80), ID: 100_000, PriceCents: 19_999, Rating: 4.5, InStock: true}
}

// Mark returns the stamp.
func (v Flat) Mark() string { return v.Stamp }

// A Nested is a value that holds slices, which callers must not share.
type Nested struct {
	Flat
	Labels   []string
	Variants []Variant
}

// A Variant is a part of a [Nested].
type Variant struct {
	SKU        string
	PriceCents int64
}

// NewNested returns the nested value with the given stamp.
func NewNested(stamp string) Nested {
	return Nested{
		Flat:     NewFlat(stamp),
		Labels:   []string{"office", "furniture", "wood", "new", "sale"},
		Variants: []Variant{{"desk-120", 19_999}, {"desk-140", 22_999}, {"desk-160", 25_999}},
	}
}

// Clone returns a deep copy.
func (v Nested) Clone() Nested {
	v.Labels, v.Variants = slices.Clone(v.Labels), slices.Clone(v.Variants)
	return v
}
