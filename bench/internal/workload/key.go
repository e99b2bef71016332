package workload

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/corralcache/corral/keys"
)

// usersPerItem is how many users read each item under PerUser, so that a cache that
// keys on the item alone gives wrong answers.
const usersPerItem = 10

// A Key is one cacheable answer: an item, and who asks for it.
type Key struct {
	Item   string
	Caller keys.Identity // zero under Public
}

// KeyAt returns the i-th key of a scope.
func KeyAt(scope keys.Scope, i int) Key {
	if scope == keys.Public {
		return Key{Item: strconv.Itoa(i)}
	}
	user := i % usersPerItem
	return Key{strconv.Itoa(i / usersPerItem), keys.Identity{Tenant: fmt.Sprint("t", user%3), User: fmt.Sprint("u", user)}}
}

// Stamp returns the text that starts the key's answer, and no other key's.
func (k Key) Stamp() string { return k.Item + " for " + k.Caller.User + ";" }

// Token returns the caller's Authorization value, which is empty under Public.
func (k Key) Token() string {
	if k.Caller.User == "" {
		return ""
	}
	return "Bearer " + k.Caller.Tenant + "." + k.Caller.User + "." + Filler(43)
}

// Identify reads a token. It verifies nothing, so that no contender is charged for
// authentication.
func Identify(token string) (keys.Identity, bool) {
	tenant, rest, _ := strings.Cut(strings.TrimPrefix(token, "Bearer "), ".")
	user, _, ok := strings.Cut(rest, ".")
	return keys.Identity{Tenant: tenant, User: user}, ok
}

// PeerKey returns the cheapest key that keeps users apart in a cache that knows
// nothing of them.
func PeerKey(caller keys.Identity, address string) string {
	if caller.User == "" {
		return address
	}
	return caller.Tenant + ":" + caller.User + ":" + address
}
