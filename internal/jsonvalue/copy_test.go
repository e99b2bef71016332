package jsonvalue_test

import (
	"math/big"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	"github.com/corralcache/corral/internal/jsonvalue"
)

type leaf struct {
	Names []string
	Count *int
}

type branch struct {
	Leaves []leaf
	ByName map[string]*leaf
	Pair   [2][]byte
}

// scribble overwrites every number and string that v leads to.
func scribble(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		scribble(v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			scribble(field)
		}
	case reflect.Slice, reflect.Array:
		for _, elem := range v.Seq2() {
			scribble(elem)
		}
	case reflect.Map:
		for _, elem := range v.Seq2() {
			scribble(elem)
		}
		v.Clear()
	case reflect.String, reflect.Int, reflect.Uint8:
		v.SetZero()
	}
}

func TestACopyIsEqualAndSharesNothing(t *testing.T) {
	deepCopy := jsonvalue.Copier[branch]()
	for seed := range int64(20) {
		generate := func() branch {
			v, _ := quick.Value(reflect.TypeFor[branch](), rand.New(rand.NewSource(seed)))
			return v.Interface().(branch)
		}
		original := generate()
		copied := deepCopy(original)
		if !reflect.DeepEqual(copied, original) {
			t.Fatalf("seed %d: the copy differs", seed)
		}
		if scribble(reflect.ValueOf(&copied).Elem()); !reflect.DeepEqual(original, generate()) {
			t.Fatalf("seed %d: an edit of the copy shows in the original", seed)
		}
	}
}

func TestATypeThatContainsItselfIsCopiedToTheEnd(t *testing.T) {
	type list struct {
		N    int
		Next *list
	}
	original := &list{1, &list{2, &list{N: 3}}}
	jsonvalue.Copier[*list]()(original).Next.Next.N = 0
	if original.Next.Next.N != 3 {
		t.Error("the copy shares its tail")
	}
}

func TestWhatJSONDoesNotSeeIsNotCopied(t *testing.T) {
	type parent struct {
		Parent *parent `json:"-"`
	}
	if jsonvalue.Copier[parent]() != nil || jsonvalue.Copier[[]*big.Int]() != nil || jsonvalue.Copier[map[string]any]() != nil {
		t.Error("got a copier for a type with hidden or untyped parts")
	}
}
