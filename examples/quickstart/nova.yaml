apiVersion: nova.openstack.c5c3.io/v1alpha1
kind: Nova
metadata:
  name: compute
  namespace: cloud
spec:
  image:
    repository: nova
    tag: "32.1.0"
  database:
    clusterRef: {name: mariadb}
    name: nova
    secretRef: {name: nova-database}
  apiDatabase:
    clusterRef: {name: mariadb}
    name: nova_api
    secretRef: {name: nova-database}
  messaging:
    clusterRef: {name: rabbitmq}
    secretRef: {name: nova-messaging}
  keystoneAuth:
    authUrl: https://identity.cloud.example/v3
    appCredentialRef: {name: nova-credential}
  configOverrides:
    nova.conf:
      database:
        connection_recycle_time: 300
      quota:
        cores: 64
  policyOverrides:
    configMapRef: {name: team-policy}
    rules:
      "os_compute_api:servers:delete": "role:admin"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: team-policy
data:
  policy.yaml: |
    "os_compute_api:servers:create": "role:member"
    "os_compute_api:servers:delete": "role:member"
---
apiVersion: v1
kind: Secret
metadata:
  name: nova-database
stringData:
  username: nova
  password: example-p@ss$word
---
apiVersion: v1
kind: Secret
metadata:
  name: nova-messaging
stringData:
  username: nova
  password: example-bus-password
---
apiVersion: v1
kind: Secret
metadata:
  name: nova-credential
stringData:
  id: 4f2a
  secret: example-$ecret
