load_from:
  - python_module:
      module_name: ad_assets.definitions
      location_name: ad_assets
