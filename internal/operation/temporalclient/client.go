// Package temporalclient is Slipway's connection to Temporal, and how its payloads and errors travel there.
package temporalclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/platform/config"
	"github.com/slipway/slipway/internal/platform/telemetry"
)

// A Client is Temporal's own, with the calls that Slipway adds.
type Client struct {
	client.Client

	// TaskQueue is the installation's.
	TaskQueue string
	namespace string
}

// Connect prepares a client, and makes no request yet.
func Connect(c config.Temporal, t *telemetry.Telemetry) (*Client, error) {
	options := client.Options{
		HostPort: c.Address, Namespace: c.Namespace, Logger: log.NewStructuredLogger(slog.Default()), DataConverter: DataConverter,
	}
	// gRPC's own backoff grows to two minutes, for which a Temporal that is back would go unused.
	quick := backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second}
	options.ConnectionOptions.DialOptions = []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: quick, MinConnectTimeout: 20 * time.Second}),
	}
	// Nearly all messages are small, and gzip would cost both ends more than it saves.
	options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{}
	if c.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(c.APIKey)
	}
	if c.TLS || c.CAFile+c.ServerName+c.CertFile+c.APIKey != "" {
		secure, err := tlsConfig(c)
		if err != nil {
			return nil, err
		}
		options.ConnectionOptions.TLS = secure
	}
	if err := t.Instrument(&options); err != nil {
		return nil, err
	}
	lazy, err := client.NewLazyClient(options)
	return &Client{Client: lazy, TaskQueue: c.TaskQueue, namespace: c.Namespace}, err
}

func tlsConfig(c config.Temporal) (*tls.Config, error) {
	secure := &tls.Config{ServerName: c.ServerName, MinVersion: tls.VersionTLS12}
	var err error
	if c.CAFile != "" {
		if secure.RootCAs, err = cert.NewPool(c.CAFile); err != nil {
			return nil, err
		}
	}
	if c.CertFile != "" {
		secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
			return &pair, err
		}
		_, err = secure.GetClientCertificate(nil)
	}
	return secure, err
}

// Ping checks that Temporal answers, and has the namespace.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: c.namespace})
	return err
}

// The search attributes of every operation.
var (
	ClusterName  = temporal.NewSearchAttributeKeyKeyword("ClusterName")
	Organization = temporal.NewSearchAttributeKeyKeyword("Organization")
	Phase        = temporal.NewSearchAttributeKeyKeyword("Phase")
)

// CheckSearchAttributes fails unless workflows can be found by each of Slipway's.
func (c *Client) CheckSearchAttributes(ctx context.Context) error {
	_, err := c.CountWorkflow(ctx,
		&workflowservice.CountWorkflowExecutionsRequest{Query: "ClusterName = '' AND Organization = '' AND Phase = ''"})
	return err
}

// RegisterSearchAttributes asks for an operator's rights only if the attributes are missing, since
// Temporal Cloud grants those to no client.
func (c *Client) RegisterSearchAttributes(ctx context.Context) error {
	err := c.CheckSearchAttributes(ctx)
	if _, missing := errors.AsType[*serviceerror.InvalidArgument](err); !missing {
		return err
	}
	namespace := c.namespace
	for _, name := range []string{ClusterName.GetName(), Organization.GetName(), Phase.GetName()} {
		_, err := c.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
			Namespace: namespace, SearchAttributes: map[string]enumspb.IndexedValueType{name: enumspb.INDEXED_VALUE_TYPE_KEYWORD},
		})
		if _, exists := errors.AsType[*serviceerror.AlreadyExists](err); err != nil && !exists {
			return fmt.Errorf("add the Keyword search attributes ClusterName, Organization and Phase to the namespace %s: %w",
				namespace, err)
		}
	}
	return c.CheckSearchAttributes(ctx)
}
