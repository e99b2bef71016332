// Package values puts Corral's Resource, go-redis/cache and sturdyc behind one interface.
package values
