package breaker_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/corralcache/corral/breaker"
)

func Example() {
	circuit, err := breaker.New(breaker.Config{Failures: 2})
	if err != nil {
		log.Fatal(err)
	}
	limit, err := breaker.NewLimit(10)
	if err != nil {
		log.Fatal(err)
	}
	query := func(context.Context) error { return errors.New("connection refused") }

	for range 3 {
		fmt.Println(limit.Do(context.Background(), time.Second, func(ctx context.Context) error {
			return circuit.Do(ctx, query)
		}))
	}
	// Output:
	// connection refused
	// connection refused
	// breaker: the circuit is open
}
