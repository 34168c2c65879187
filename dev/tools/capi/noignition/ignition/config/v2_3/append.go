// Package ignition has the one function of Ignition's that the bootstrap manager names.
package ignition

import "github.com/flatcar/ignition/config/v2_3/types"

// Append is never reached, as the transpiler's stand-in refuses first.
func Append(config, _ types.Config) types.Config { return config }
