apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  token: example-token
---
apiVersion: example.occ.dev/v1
kind: AppConfig
metadata:
  name: shop
spec:
  token: {name: shop, key: token}
  configOverrides:
    app.yaml:
      set:
        server: {workers: 8}
