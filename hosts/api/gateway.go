package api

// GatewayFeature is in the report of an agent that can connect through the gateway, and follow a change of its Server.
const GatewayFeature = "gateway"

// A Server is where a host reaches the management cluster's API: directly, or through the gateway.
type Server struct {
	URL string `json:"url"`
	// Name is the one in the server's certificate, if that is not the URL's.
	Name string `json:"name,omitempty"`
	// CA has the PEM certificates to trust, in place of the system's.
	CA string `json:"ca,omitempty"`
}
