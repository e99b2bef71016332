package grpccache

import (
	"crypto/rand"
	"reflect"
	"runtime"
	"sync"
	"weak"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/corralcache/corral/keys"
)

// connections remembers what has been worked out about each live connection.
type connections struct {
	principal string
	known     sync.Map // weak.Pointer[grpc.ClientConn] to *connection
}

type connection struct {
	target string
	key    keys.Key // its part of every key
}

func (c *connections) find(cc *grpc.ClientConn) *connection {
	if cc == nil {
		return &connection{}
	}
	handle := weak.Make(cc)
	conn, known := c.known.Load(handle)
	if !known {
		if conn, known = c.known.LoadOrStore(handle, &connection{cc.CanonicalTarget(), c.newKey(cc)}); !known {
			runtime.AddCleanup(cc, c.known.Delete, any(handle))
		}
	}
	return conn.(*connection)
}

// newKey reads the dial options by reflection, since gRPC shows an interceptor none of
// them. A connection that it cannot read is taken to have credentials.
func (c *connections) newKey(cc *grpc.ClientConn) (key keys.Key) {
	conn := reflect.ValueOf(cc)
	authority := field(conn, "authority")
	key.Add(keys.Opaque, "target", cc.CanonicalTarget()) // it may hold a password
	key.Add(keys.Opaque, "authority", authority.String())
	switch {
	case c.principal != "":
		key.Add(keys.Plain, "principal", c.principal)
	case authority.Kind() != reflect.String || !anonymous(field(conn, "dopts", "copts")):
		key.Add(keys.Credential, "connection", rand.Text())
	}
	return key
}

var (
	plaintext = reflect.TypeOf(insecure.NewCredentials())
	plainTLS  = reflect.TypeOf(credentials.NewTLS(nil))
)

// anonymous reports whether a connection's options are known to present no credential.
func anonymous(options reflect.Value) bool {
	transport := field(options, "TransportCredentials")
	if !unset(field(options, "PerRPCCredentials")) || !unset(field(options, "CredsBundle")) ||
		transport.Kind() != reflect.Interface || transport.IsNil() {
		return false
	}
	switch transport.Elem().Type() {
	case plaintext:
		return true
	case plainTLS:
		return unset(field(transport, "config", "Certificates")) && unset(field(transport, "config", "GetClientCertificate"))
	}
	return false
}

func unset(v reflect.Value) bool { return v.IsValid() && v.IsZero() }

// field follows a path of field names, and returns the zero Value if there is none.
func field(v reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		v = v.FieldByName(name)
	}
	return v
}
