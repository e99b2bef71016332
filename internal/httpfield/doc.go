// Package httpfield parses the HTTP fields that a cache acts on, by RFC 9110, 9111 and 5861.
//
// Its functions are pure, accept any input and never fail: malformed text gets the reading that
// shares and stores least. Response fields are found under any letter case, because a handler can
// write to its header map directly. Request fields must be under their canonical keys, as net/http
// delivers them.
//
// The Append functions write parts of cache keys, and allocate only to grow dst. They merge
// spellings that the field's grammar defines as equal. A field that parsers could split in
// different ways is appended verbatim instead, each line after a newline, which no field value holds.
package httpfield
