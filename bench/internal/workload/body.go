package workload

import (
	"math/rand/v2"
	"sync"
)

// MaxSize is the size of the largest body.
const MaxSize = 2 << 20

var filler = sync.OnceValue(func() string {
	random, text := rand.New(rand.NewPCG(1, 1)), make([]byte, MaxSize)
	for i := range text {
		text[i] = 'a' + byte(random.IntN(26))
	}
	return string(text)
})

// Filler returns n letters, the same in every process.
func Filler(n int) string { return filler()[:n] }

// Body returns size bytes that start with stamp.
func Body(stamp string, size int) []byte {
	body := []byte(Filler(size))
	copy(body, stamp)
	return body
}

// IsBody reports whether got is Body(stamp, size).
func IsBody(got []byte, stamp string, size int) bool {
	return len(got) == size && string(got[:len(stamp)]) == stamp && string(got[len(stamp):]) == Filler(size)[len(stamp):]
}
