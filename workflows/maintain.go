package workflows

import (
	"cmp"
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
)

// MaintainHost drains, uncordons or reboots a host, or reboots all of a role. Its input is an operation.MaintainInput.
func MaintainHost(ctx workflow.Context, input json.RawMessage) (contract.Result, error) {
	return run(ctx, input, (*execution).maintain)
}

func (o *execution) maintain(ctx workflow.Context) error {
	m := o.Maintenance
	limit, subject := o.Deadlines.ForDrained(m.Hosts, m.Drain), cmp.Or(o.Host, "each host of "+o.Role)
	return steps(ctx,
		when(m.Action == operation.Drain, o.waitStep("Cordon and drain "+subject, maintenance.DrainHost, limit)),
		when(m.Action == operation.Uncordon,
			o.waitStep("Uncordon "+subject+" once it is Ready", maintenance.UncordonHost, o.Deadlines.Nodes)),
		when(m.Action == operation.Reboot, o.waitStep("Drain and reboot "+subject, maintenance.RebootHosts, limit)),
	)
}
