// Package database models the shop's database, in memory: a bounded pool of
// connections whose waits time out, one slow query and a few quick ones. It knows
// nothing of the cache, and counts the queries that it is sent.
package database
