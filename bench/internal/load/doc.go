// Package load holds the clients that send requests over loopback. They share the
// machine with the server, so they do as little as will still check every byte.
package load
