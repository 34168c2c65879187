description: Your own hosts, from a ClusterClass
# The provider, the versions and the pod network are those of the built-in template.
base: hosts
manifests: [cluster.yaml, class.yaml]
