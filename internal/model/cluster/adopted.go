package cluster

// AdoptedTemplate is the name of the template that each adopted cluster has of its own. It is made from the cluster's objects.
const AdoptedTemplate = "adopted"

// Adopted reports whether plain Cluster API has made the cluster, in a namespace that may have others.
func (r Resolved) Adopted() bool { return r.AdoptedIn != "" }

// checkAdopted refuses what needs a namespace for the cluster alone.
func (v *validator) checkAdopted(r Resolved) {
	if r.Gateway() {
		v.Add("connection", "cannot be gateway for an adopted cluster, since the gateway knows a cluster by its namespace")
	}
	if len(r.HostSelectors()) > 0 {
		v.Add("hostSelector", "cannot be set for an adopted cluster, since the pool's hosts come through the gateway")
	}
}
