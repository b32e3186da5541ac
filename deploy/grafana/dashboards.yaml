apiVersion: 1
providers:
  - name: clawherd
    type: file
    options:
      path: /etc/grafana/dashboards
