// Command terraform-provider-slipway is the provider for Terraform and OpenTofu.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
)

// version is set by the build.
var version = "dev"

func main() {
	serve := providerserver.ServeOpts{Address: "slipway.dev/slipway/slipway"}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return slipway{} }, serve); err != nil {
		log.Fatal(err)
	}
}
