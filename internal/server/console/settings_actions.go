package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

// A setting is a kind of thing that an organization keeps by name.
type setting struct {
	// noun is the CLI's word for it, and route ends the IDs of its routes.
	noun, route string
	// loss is what deleting one does.
	loss string
	// example, if set, is a file that makes one.
	example string
}

var (
	secretSetting   = setting{noun: "secret", route: "Secret", loss: "Its value is lost, and cannot be had again."}
	templateSetting = setting{noun: "template", route: "Template", loss: "No new cluster can use it. Clusters keep their revisions."}
	accountSetting  = setting{
		noun: "cloud-account", route: "CloudAccount", loss: "Its settings are lost. The secrets that it names stay.",
		example: "name: main\nprovider: aws\nvariables:\n  AWS_REGION: eu-west-1\n",
	}
	locationSetting = setting{
		noun: "backup-location", route: "BackupLocation", loss: "Slipway forgets it. The backups there stay.",
		example: "name: main\nurl: s3://BUCKET/PREFIX   # add ?endpoint=https://HOST for a service other than AWS\n" +
			"accessKeyID: KEY\nsecretAccessKey: {secretRef: main-s3}\n",
	}
	webhookSetting = setting{
		noun: "webhook", route: "Webhook",
		loss:    "The events that it has not been sent yet are lost, and so is a key that Slipway made for it.",
		example: "name: pager\nurl: https://HOST/PATH\nevents: [operation.ended, rollout.halted]\n",
	}
)

func (s setting) words() string { return strings.ReplaceAll(s.noun, "-", " ") }

func (s setting) list(v *visit) string { return v.at(s.noun + "s") }

func (c *Console) settingActionRoutes() {
	for s, set := range map[setting]action{
		secretSetting: setSecret, templateSetting: setTemplate,
		accountSetting:  setByFile(accountSetting, func(a resource.CloudAccount) string { return a.Name }),
		locationSetting: setByFile(locationSetting, func(l resource.BackupLocation) string { return l.Name }),
		webhookSetting:  setByFile(webhookSetting, func(w resource.Webhook) string { return w.Name }),
	} {
		c.action(organizationPath+"/set-"+s.noun, "set"+s.route, set)
		c.action(organizationPath+"/"+s.noun+"s/{name}/delete", "delete"+s.route, s.deletion)
	}
	c.action(organizationPath+"/create-token", "createToken", createToken)
	c.action(organizationPath+"/tokens/{name}/revoke", "revokeToken", func(v *visit) (form, error) {
		return form{
			title: "Revoke the token " + v.name(), button: "Revoke", back: v.at("tokens"), dangerous: true,
			lead: []string{
				"Whoever uses it loses access within seconds, also in the console and through the gateway. This cannot be undone.",
				when(strings.HasSuffix(v.caller.Name, "/"+v.name()), "You are signed in with this token."),
			},
			command: v.command("token", "revoke", v.name()), send: v.change(request{route: "revokeToken"}, v.at("tokens")),
		}, nil
	})
	c.action(organizationPath+"/webhooks/{name}/test", "testWebhook", testWebhook)
	c.action(organizationPath+"/backup-locations/{name}/key", "getBackupKey", downloadBackupKey)
}

func (s setting) deletion(v *visit) (form, error) {
	return form{
		title: "Delete the " + s.words() + " " + v.name(), button: "Delete", back: s.list(v), lead: []string{s.loss}, dangerous: true,
		command: v.command(s.noun, "delete", v.name()), send: v.change(request{route: "delete" + s.route}, s.list(v)),
	}, nil
}

// setByFile returns the action that makes a setting from its file, or changes the one that the address names.
func setByFile[T any](s setting, nameOf func(T) string) action {
	return func(v *visit) (form, error) {
		items, err := all[T](v, "list"+s.route+"s")
		stored := func(name string) string {
			if i := slices.IndexFunc(items, func(item T) bool { return nameOf(item) == name }); i >= 0 {
				return asYAML(items[i])
			}
			return ""
		}
		// base is what the form began with. Whatever else it would replace is shown first.
		base := v.filled(field{kind: hiddenField, name: "base", value: stored(v.query("name"))})
		if err != nil && v.r.Method != http.MethodPost || v.query("name") != "" && base.value == "" {
			return form{}, cmp.Or(err, notFound("There is no such "+s.words()+"."))
		}
		file := v.filled(field{kind: fileField, name: "file", label: "The " + s.words() + "'s file", value: cmp.Or(base.value, s.example)})
		item, problems := document.Decode[T]([]byte(file.value))
		replaced := stored(nameOf(item))
		return form{
			title: "Set a " + s.words(), button: "Save", back: s.list(v), fields: []field{file, base}, refusal: failure.Refuse(problems),
			lead:    []string{"Store each credential as a secret, and name it here as {secretRef: NAME}."},
			losses:  []fact{factOf("It replaces this", when(replaced != base.value, replaced))},
			command: v.command(s.noun, "set", "-f", cmp.Or(nameOf(item), s.noun)+".yaml"),
			send: func() (outcome, error) {
				set := request{route: "set" + s.route, name: nameOf(item), body: encode(item)}
				saved, err := call[struct{ SigningSecret string }](v, set)
				if saved.SigningSecret != "" {
					return outcome{result: shownOnce("The webhook's signing secret", saved.SigningSecret)}, err
				}
				return outcome{address: s.list(v)}, err
			},
		}, nil
	}
}

func setSecret(v *visit) (form, error) {
	name := v.filled(field{name: "name", label: "Name", help: nameHelp, value: v.query("name")})
	value := v.filled(field{kind: secretField, name: "value", label: "Value", help: "One line break at the end is dropped."})
	body := encode(resource.SecretValue{Value: strings.TrimSuffix(value.value, "\n")})
	secrets, _ := all[resource.Secret](v, "listSecrets")
	exists := slices.ContainsFunc(secrets, func(s resource.Secret) bool { return s.Name == name.value })
	return form{
		title: "Set a secret", button: "Save", back: v.at("secrets"), fields: []field{name, value},
		lead:    []string{"Nobody can read the value again."},
		losses:  []fact{factOf("What is lost", when(exists, "the value that "+name.value+" has now"))},
		command: v.command("secret", "set", cmp.Or(name.value, "NAME")),
		send:    v.change(request{route: "setSecret", name: name.value, body: body}, v.at("secrets")),
	}, nil
}

func setTemplate(v *visit) (form, error) {
	name, provider := v.line("name", "Name", nameHelp), v.line("provider", "Provider", "Such as aws, or hosts for your own hosts.")
	description := v.line("description", "Description", "")
	manifest := v.filled(field{
		kind: fileField, name: "manifest", label: "Manifest",
		help: "In clusterctl's format. For a template with defaults or add-ons, give its folder to the command below.",
	})
	t := catalog.Template{Name: name.value, Provider: provider.value, Description: description.value, Manifest: manifest.value}
	return form{
		title: "Set a template", button: "Save", back: v.at("templates"), fields: []field{name, provider, description, manifest},
		lead:    []string{"Every organization can use it. It replaces a template of the same name, and clusters keep their revisions."},
		command: v.command("template", "set", cmp.Or(t.Name, "NAME"), "cluster-template.yaml"),
		send:    v.change(request{route: "setTemplate", name: t.Name, body: encode(t)}, v.at("templates", t.Name)),
	}, nil
}

func createToken(v *visit) (form, error) {
	name := v.line("name", "Name", "Who or what it is for. "+nameHelp)
	role := v.choice("role", "Role", string(resource.Viewer), string(resource.Editor), string(resource.Admin))
	ttl := v.line("ttl", "Lifetime", "Such as 12h or 30d, and at most a year. If you leave it empty, it is 90 days.")
	return form{
		title: "Create a token", button: "Create", back: v.at("tokens"), fields: []field{name, role, ttl},
		command: v.command("token", "create", cmp.Or(name.value, "NAME"), "--role="+role.value, "--ttl="+ttl.value),
		send: func() (outcome, error) {
			wanted := resource.NewToken{Name: name.value, Role: resource.Access(role.value), TTL: ttl.value}
			issued, err := call[resource.IssuedToken](v, request{route: "createToken", body: encode(wanted)})
			return outcome{result: shownOnce("The token "+issued.Name, issued.Secret)}, err
		},
	}, nil
}

func testWebhook(v *visit) (form, error) {
	return form{
		title: "Test the webhook " + v.name(), button: "Send a test", back: v.at("webhooks"),
		lead: []string{"It is sent one event of the type webhook.test."}, command: v.command("webhook", "test", v.name()),
		send: func() (outcome, error) {
			delivery, err := get[resource.Delivery](v, "testWebhook")
			return outcome{result: paragraph("The receiver took the event: " + delivery.Result)}, err
		},
	}, nil
}

func downloadBackupKey(v *visit) (form, error) {
	filename := v.name() + "-key.txt"
	return form{
		title: "Download the key of " + v.name(), button: "Download", back: v.at("backup-locations"),
		lead:    []string{"It opens every backup in this location. Keep it apart from Slipway, since you need it if Slipway is lost."},
		command: v.command("backup-location", "key", v.name(), "-f", filename),
		send: func() (outcome, error) {
			key, err := get[resource.BackupKey](v, "getBackupKey")
			return outcome{filename: filename, content: []byte(key.Key)}, err
		},
	}, nil
}
