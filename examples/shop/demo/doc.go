// Package demo is the shop's load driver. It sends stampedes to instances of the shop
// on loopback, and reports what the database and the clients counted.
package demo
