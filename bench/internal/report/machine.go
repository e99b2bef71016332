package report

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
)

var (
	cpuModel = regexp.MustCompile(`(?m)^model name\s*: (.*)$`)
	version  = regexp.MustCompile(`\d+\.\d+\.\d+`)
	peers    = regexp.MustCompile(`chenyahui/gin-cache|gin-gonic/gin|go-redis/cache|redis/go-redis|viccon/sturdyc|org/grpc$`)
)

// Machine describes the hardware, and the versions of what is measured.
func Machine() string {
	model := "unknown CPU"
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if match := cpuModel.FindSubmatch(info); match != nil {
			model = string(match[1])
		}
	}
	versions := []string{runtime.Version()}
	for _, command := range [][]string{{"redis-server", "--version"}, {"varnishd", "-V"}, {"nginx", "-v"}} {
		if output, err := exec.Command(command[0], command[1]).CombinedOutput(); err == nil {
			versions = append(versions, command[0]+" "+string(version.Find(output)))
		}
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if peers.MatchString(module.Path) {
				_, name, _ := strings.Cut(module.Path, "/")
				versions = append(versions, name+" "+module.Version)
			}
		}
	}
	return fmt.Sprintf("Hardware: %s, %d cores, %s/%s.\nVersions: %s.\n",
		model, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, strings.Join(versions, ", "))
}
