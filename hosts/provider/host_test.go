package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLastError(t *testing.T) {
	const hint = "To see the stack trace of this error execute with --v=5 or higher\n"
	for log, want := range map[string]string{
		"a warning\nerror: nodes \"b\" not found\n" + hint:              `: error: nodes "b" not found`,
		"\t[ERROR Port-6443]: in use\nerror: preflight failed\n" + hint: ": [ERROR Port-6443]: in use",
		"first\nlast\n \n": ": last",
		"":                 "",
	} {
		assert.Equal(t, want, lastError(log))
	}
}
