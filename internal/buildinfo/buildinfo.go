// Package buildinfo says which version of jobhook is running.
package buildinfo

import (
	"runtime/debug"
	"strings"
	"sync"
)

const module = "github.com/jobhook/jobhook"

// Version returns the version that the Go toolchain recorded for this module,
// without its v, or "dev" where it recorded none.
var Version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if version, tagged := strings.CutPrefix(m.Version, "v"); tagged && m.Path == module {
				return version
			}
		}
	}
	return "dev"
})
