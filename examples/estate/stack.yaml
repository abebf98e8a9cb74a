# Two environments, each with a database from a chart and a shop from a package. docs/stacks.md shows how to run it.
apiVersion: weft.dev/v1
kind: Stack
plugins: [./platform]
targets:
  - name: staging
    context: staging
  - name: prod
    context: prod
    releases:
      db: {set: {storage: 50Gi}}
      shop: {values: [values/shop-prod.yaml]}
releases:
  - name: db
    createNamespace: true
    from: ./charts/db
  - name: shop
    from: ./shop
    set: {database: db}
    needs: [db]
