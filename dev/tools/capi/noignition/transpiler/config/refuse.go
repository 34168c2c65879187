// Package config takes the place of Flatcar's transpiler in the stack's bootstrap manager, and refuses
// every input. Only a KubeadmConfig with format: ignition comes here, and Slipway's hosts take cloud-init.
package config

// A Report is always a refusal.
type Report struct{ Entries []string }

// IsFatal has the manager give up on the KubeadmConfig.
func (Report) IsFatal() bool { return true }

func (Report) String() string { return "this stack's bootstrap manager is built without Ignition" }

// Merge has nothing to add to a refusal.
func (Report) Merge(Report) {}

// Parse refuses.
func Parse([]byte) (config, syntax struct{}, refusal Report) { return }

// Convert refuses.
func Convert(struct{}, string, struct{}) (config struct{}, refusal Report) { return }
