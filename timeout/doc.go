// Package timeout holds a cache's time [Budget] and the two things that enforce
// it: an [Allowance], which caps how long a caller waits whatever the thing it
// waits for does, and a [Context] whose deadline can be lifted.
package timeout
