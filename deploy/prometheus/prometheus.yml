# Add these to your own Prometheus settings. Relative paths start from this file's folder.
rule_files:
  - rules.yml

scrape_configs:
  # rules.yml goes by this name to tell that the server is down.
  - job_name: fabricwatch
    authorization:
      # Opens only /metrics: fabricwatch token create --role metrics --name prometheus
      credentials_file: fabricwatch.token
    scheme: https
    tls_config:
      # A copy of /var/lib/fabricwatch/fabricwatch.db.ca.crt, or your own certificate's CA.
      ca_file: fabricwatch-ca.crt
    static_configs:
      # Any address of the server, its host name, or the host of its --external-url.
      - targets: ["127.0.0.1:9470"]
