# Keystone on the cluster of `scripts/cluster --openstack`. Elsewhere, change the image and the two hosts.
apiVersion: keystone.openstack.c5c3.io/v1alpha1
kind: Keystone
metadata:
  name: keystone
spec:
  image:
    repository: local/machine
    tag: "1"
  database:
    host: 198.51.100.1
    name: keystone
    secretRef: {name: keystone-database}
  cache:
    host: 198.51.100.1
  fernet:
    keysSecretRef: {name: token-keys}
    credentialKeysSecretRef: {name: credential-keys}
