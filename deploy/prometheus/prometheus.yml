# Add these to your own Prometheus settings. Relative paths start from this file's folder.
rule_files:
  - rules.yml

scrape_configs:
  # rules.yml goes by this name to tell that the server is down.
  - job_name: fabricwatch
    authorization:
      # Holds the read token.
      credentials_file: fabricwatch.token
    static_configs:
      - targets: ["127.0.0.1:9470"]
