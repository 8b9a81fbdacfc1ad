apiVersion: 1
providers:
  - name: whichnext
    type: file
    options: {path: /etc/grafana/dashboards}
