targets:
  default:
    start: python server.py
    url: "http://127.0.0.1:{{port}}/mcp"
    env:
      DATABASE_URL: postgresql://shop@127.0.0.1:5432/bookshop
    services:
      - postgres:schema.sql
