# For Dagster's Helm chart, in place of the other files here. These values were never run on a cluster.
# The lake must be on S3: a folder would vanish with each run's pod.
dagster-user-deployments:
  deployments:
    - name: ad-assets
      image: # yours, with ad_assets, dagster-k8s and the settings file
        repository: example/ad-assets
        tag: "0.2.0"
        pullPolicy: IfNotPresent
      dagsterApiGrpcArgs: ["--module-name", "ad_assets.definitions"]
      port: 3030
      env:
        - name: AD_ASSETS_CONFIG
          value: /opt/ad_assets/ad_assets.toml
        - name: AD_ASSETS_HOME # scratch space, which any user can write to
          value: /tmp/ad_assets
      envSecrets: # the variables that the settings' env: references name
        - name: ad-assets
      includeConfigInLaunchedRuns:
        enabled: true

postgresql:
  postgresqlScheme: postgresql+psycopg2

dagsterDaemon:
  runMonitoring:
    enabled: true
  runRetries:
    enabled: true
    maxRetries: 3
    retryOnAssetOrOpFailure: false
