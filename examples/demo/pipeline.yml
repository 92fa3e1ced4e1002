# Two pipelines into one SQLite file. `make demo` runs them; so does, from this folder:
#   headrace run pipeline.yml
version: 2.2
pipelines:
  - id: planets
    description: Loads a CSV file, keyed by one of its columns.
    connectors:
      - id: csv
        type: source
        plugin: builtin:file
        settings:
          path: planets.csv
          format: csv
          keyFields: name
          follow: false
      - id: db
        type: destination
        plugin: builtin:sqlite
        settings:
          path: ${DEMO_DB:-demo.db}

  - id: orders
    description: Applies a stream of creates, updates and deletes.
    connectors:
      - id: changes
        type: source
        plugin: builtin:generator
        settings:
          collections.orders.format.type: structured
          collections.orders.format.options.customer: string
          collections.orders.format.options.placed_at: time
          collections.orders.format.options.paid: bool
          collections.orders.operations: create,create,update,delete
          recordCount: 100000
      - id: db
        type: destination
        plugin: builtin:sqlite
        settings:
          path: ${DEMO_DB:-demo.db}
