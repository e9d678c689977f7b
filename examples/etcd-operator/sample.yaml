apiVersion: example.occ.dev/v1
kind: Etcd
metadata:
  name: kv
spec:
  image: local/machine:1
  members: 3
  storage: 1Gi
  settings:
    snapshot-count: 20000
