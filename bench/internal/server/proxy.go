package server

import (
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/corralcache/corral/bench/internal/proc"
)

var (
	//go:embed varnish.vcl
	varnishConfig string
	//go:embed nginx.conf
	nginxConfig string
)

// A proxy is a caching program that stands in front of an Origin. $ADDR, $ORIGIN and
// $DIR are filled in throughout.
type proxy struct {
	config  string // goes in $DIR/config
	command string
}

var proxies = map[Kind]proxy{
	Varnish: {varnishConfig, "varnishd -F -T none -a $ADDR -n $DIR/work -f $DIR/config -s malloc,256m -p vsl_mask=-ReqHeader,-RespHeader"},
	Nginx:   {nginxConfig, "nginx -p $DIR -e stderr -c $DIR/config"},
}

// startProxy puts p in front of the child, which goes on counting loads.
func (r *Remote) startProxy(p proxy) error {
	addr, err := proc.FreeAddr()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "corral-bench-")
	if err != nil {
		return err
	}
	r.stops = append(r.stops, func() { _ = os.RemoveAll(dir) })
	fill := strings.NewReplacer("$ADDR", addr, "$ORIGIN", r.Addr, "$DIR", dir).Replace
	// Workers that root starts run as another user.
	if err := errors.Join(os.Chmod(dir, 0o755), os.WriteFile(filepath.Join(dir, "config"), []byte(fill(p.config)), 0o644)); err != nil {
		return err
	}
	command := strings.Fields(p.command)
	for i := range command {
		command[i] = fill(command[i])
	}
	process, err := proc.Listening(addr, command[0], command[1:]...)
	if err != nil {
		return err
	}
	r.Addr, r.Process, r.stops = addr, process, append(r.stops, process.Stop)
	return nil
}
