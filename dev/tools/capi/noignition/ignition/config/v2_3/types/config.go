// Package types has the one type of Ignition's that the bootstrap manager names.
package types

// Config is empty, as the transpiler's stand-in makes none.
type Config = struct{}
