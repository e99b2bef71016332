// Package measure times contenders in alternation, and compares them in pairs.
package measure
