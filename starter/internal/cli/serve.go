package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/deploy"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/platform/config"
	"github.com/slipway/slipway/internal/platform/telemetry"
	"github.com/slipway/slipway/internal/server/api"
)

func (a *app) serve() *cobra.Command {
	var cmd *cobra.Command
	cmd = a.local("serve", "Run the REST API and the web console", func(ctx context.Context, _ []string) error {
		settings, err := config.Load(cmd.Flags())
		if err != nil {
			return err
		}
		t, err := telemetry.Start(ctx, settings, "slipway-api")
		if err != nil {
			return err
		}
		defer t.Stop()
		b, err := backend.Open(ctx, settings, deploy.Templates(), t)
		if err != nil {
			return err
		}
		defer b.Close()
		server, err := api.New(b)
		if err != nil {
			return err
		}
		return server.Serve(ctx)
	})
	config.AddFlags(cmd.Flags(), "api")
	return cmd
}
