package console

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/server/auth"
)

func (c *Console) clusterActionRoutes() {
	for verb, words := range map[string]struct{ button, lead string }{
		"pause":   {"Pause", "Cluster API stops changing and repairing the cluster until you resume it. Its workloads run on."},
		"resume":  {"Resume", "Cluster API changes and repairs the cluster again."},
		"install": {"Install", "The create goes on, and installs Kubernetes on the hosts that have enrolled."},
	} {
		c.action(clusterPath+"/"+verb, verb+"Cluster", func(v *visit) (form, error) {
			_, err := v.fetch(request{route: "getCluster"})
			return form{
				title: words.button + " " + v.name(), button: words.button, back: v.inCluster(), lead: []string{words.lead},
				command: v.command(verb, v.name()), send: v.start(request{route: verb + "Cluster"}),
			}, err
		})
	}
	c.action(clusterPath+"/retry", "retryCluster", retry)
	c.action(clusterPath+"/operations/{id}/cancel", "cancelOperation", cancelOperation)
	c.action(clusterPath+"/delete", "deleteCluster", deleteCluster)
	c.action(clusterPath+"/kubeconfig", "getKubeconfig", downloadKubeconfig)
	c.action(clusterPath+"/support-bundle", "getSupportBundle", func(v *visit) (form, error) {
		return form{
			title: "Download a support bundle of " + v.name(), button: "Download", back: v.inCluster(),
			lead:    []string{"It has the cluster's conditions, events, logs and workflow histories, and no secret."},
			command: v.command("support-bundle", v.name()),
			send:    v.download(request{route: "getSupportBundle"}, v.name()+"-support.tar.gz"),
		}, nil
	})
	c.action(clusterPath+"/import-manifest", "getImportManifest", func(v *visit) (form, error) {
		return form{
			title: "Connect " + v.name() + " to the gateway", button: "Download", back: v.inCluster(),
			lead:    []string{"Apply this manifest in the cluster, with kubectl apply -f. It holds a credential, so keep it private."},
			command: v.command("import", v.name(), "--gateway"),
			send:    v.download(request{route: "getImportManifest"}, v.name()+"-tunnel.yaml"),
		}, nil
	})
	c.action(organizationPath+"/import", "importCluster", importCluster)
}

// retry asks for the cluster's name where it goes on with something that cannot be undone.
func retry(v *visit) (form, error) {
	c, err := get[resource.Cluster](v, "getCluster")
	if err != nil {
		return form{}, err
	}
	loss := map[string]string{
		operation.DeleteCluster:  "The cluster and all that is in it are destroyed.",
		operation.RestoreCluster: "Every change to the cluster's Kubernetes objects since the backup is lost.",
	}[c.Operation.Kind]
	return form{
		title: "Retry " + c.Name, button: "Retry", back: v.inCluster(), fields: []field{etagField(c.ETag)},
		lead:      []string{"The operation that failed or was cancelled goes on from where it stopped."},
		losses:    []fact{factOf("Last operation", kindName(c.Operation.Kind)), factOf("What is lost", loss)},
		dangerous: loss != "", confirm: when(loss != "", c.Name),
		command: v.command("retry", c.Name), send: v.start(request{route: "retryCluster"}),
	}, nil
}

func cancelOperation(v *visit) (form, error) {
	op, err := v.operation()
	return form{
		title: "Cancel this operation on " + v.name(), button: "Cancel the operation", back: v.inCluster("operations", op.ID),
		lead: []string{
			kindName(op.Kind) + " was started by " + op.Requester + ".",
			"It stops, and keeps what it has built. If it has not changed anything yet, the cluster stays as it was.",
		},
		command: v.command("cancel", op.ID), send: v.start(request{route: "cancelOperation"}),
	}, err
}

// etagField keeps the ETag that the cluster had when its form was last shown.
func etagField(etag string) field { return field{kind: hiddenField, name: "etag", value: etag} }

func deleteCluster(v *visit) (form, error) {
	force := v.checkbox("force", "Force", "Get past dead hosts and stuck finalizers. What may be left behind is listed afterwards.")
	workloads := v.checkbox("workloads", "Delete workloads", "Go on although it has Helm releases that Slipway did not install.")
	query := url.Values{"force": {strconv.FormatBool(force.checked())}, "deleteWorkloads": {strconv.FormatBool(workloads.checked())}}
	c, err := get[resource.Cluster](v, "getCluster")
	plan, planErr := call[resource.DeletePlan](v, request{route: "planDelete", query: query})
	f := form{
		title: "Delete " + v.name(), button: "Delete", back: v.inCluster(), confirm: v.name(), dangerous: true,
		lead: []string{"This destroys the cluster and all that is in it, and cannot be undone. Its backups and its history are kept."},
		losses: []fact{
			factOf("Machines", plan.Machines...), factOf("Hosts to wipe", plan.Hosts...), factOf("Load balancers", plan.LoadBalancers...),
			factOf("Volumes", plan.Volumes...), factOf("Helm releases", plan.Releases...),
			factOf("Volumes that stay", plan.KeptVolumes...), factOf(warningsFact, plan.Warnings...),
		},
		fields:  []field{force, workloads, etagField(c.ETag)},
		command: v.command("delete", v.name(), when(force.checked(), "--force"), when(workloads.checked(), "--delete-workloads")),
		send:    v.start(request{route: "deleteCluster", query: query}),
	}
	if plan.Imported {
		f.lead, f.fields = []string{"The cluster was imported. Slipway forgets it and removes its own access. All else in it stays."},
			[]field{force, etagField(c.ETag)}
	}
	if plan.Refusal != "" {
		f.refusal = failure.New(failure.Protected, "%s", plan.Refusal)
	}
	return f, cmp.Or(err, planErr)
}

func downloadKubeconfig(v *visit) (form, error) {
	c, err := get[resource.Cluster](v, "getCluster")
	gateway := v.filled(field{
		kind: checkField, name: "gateway", label: "Through the gateway, under my own name", value: when(c.Gateway, "on"),
		help: "It then holds no secret, and gets your token from the slipway command. Role and lifetime do not apply.",
	})
	var roles []string
	for _, role := range []resource.Access{resource.Admin, resource.Editor, resource.Viewer} {
		if auth.Rank(role) <= auth.Rank(v.role()) {
			roles = append(roles, string(role))
		}
	}
	role := v.choice("role", "Role", roles...)
	ttl := v.line("ttl", "Lifetime", "Such as 1h. Without it, the kubeconfig lasts 8 hours, or what your operator has set.")
	query, flags := url.Values{"role": {role.value}, "ttl": {ttl.value}}, []string{"--role=" + role.value, "--ttl=" + ttl.value}
	if gateway.checked() {
		query, flags = url.Values{"gateway": {"true"}}, []string{"--gateway"}
	}
	filename := v.name() + ".kubeconfig"
	return form{
		title: "Download a kubeconfig of " + v.name(), button: "Download", back: v.inCluster(), fields: []field{role, ttl, gateway},
		command: v.command(append([]string{"kubeconfig", v.name(), "-f", filename}, flags...)...),
		send:    v.download(request{route: "getKubeconfig", query: query}, filename),
	}, err
}

func importCluster(v *visit) (form, error) {
	name, displayName := v.line("name", "Name", nameHelp), v.line("displayName", "Display name", "")
	labels := v.line("labels", "Labels", labelsHelp)
	context := v.line("context", "Context", "If you leave it empty, the current one is used.")
	gateway := v.checkbox("gateway", "Slipway cannot reach the cluster",
		"No kubeconfig is used. You get a manifest to apply there, which opens a tunnel.")
	account := v.checkbox("serviceAccount", "Use a ServiceAccount of Slipway's own", "The kubeconfig's credential is then used only once.")
	kubeconfig := v.filled(field{
		kind: secretField, name: "kubeconfig", label: "Kubeconfig", help: "Paste what kubectl config view --minify --flatten prints.",
	})
	in := resource.Import{Name: name.value, DisplayName: displayName.value, Gateway: gateway.checked()}
	f := form{
		title: "Import a cluster", button: "Import", back: v.at(),
		fields: []field{name, displayName, labels, kubeconfig, context, account, gateway},
		lead:   []string{"Slipway watches the cluster's health, gives out kubeconfigs and installs add-ons. It changes no machine."},
	}
	flags := []string{"--gateway"}
	if !in.Gateway {
		in.Kubeconfig, in.Context, in.ServiceAccount = kubeconfig.value, context.value, account.checked()
		flags = []string{"--kubeconfig=FILE", "--context=" + in.Context, when(in.ServiceAccount, "--service-account")}
	}
	in.Labels, f.refusal = parseLabels(labels.value)
	flags = append(flags, "--display-name="+in.DisplayName, "--label="+strings.Join(labelList(in.Labels), ","))
	f.command = v.command(append([]string{"import", cmp.Or(in.Name, "NAME")}, flags...)...)
	f.send = v.start(request{route: "importCluster", body: encode(in)})
	return f, nil
}

const nameHelp = "Lower-case letters, digits and dashes."
