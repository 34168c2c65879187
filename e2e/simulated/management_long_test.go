//go:build long

package simulated

import "testing"

// TestLongFaultsOfMoves has the faults that TestSeveralManagementClusters leaves out.
func TestLongFaultsOfMoves(t *testing.T) {
	run := onTwoManagementClusters(t)
	for _, f := range []fault{failBefore, cancelAt} {
		run(string(f), func(u *user) { u.testFaultsOfMoves(f) })
	}
}
