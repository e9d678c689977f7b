apiVersion: v2
name: openstack-operator
description: Manages the configuration of OpenStack services, and the Deployments that mount it
version: 0.1.0
kubeVersion: ">=1.33.0-0"
