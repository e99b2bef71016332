// Package server builds each contender, in this process or in a child.
package server
