-- Makes the server's user and database, unless a seed will. A migration may need a superuser.
CREATE ROLE :"seeder" SUPERUSER LOGIN;

SELECT format('CREATE ROLE %I SUPERUSER CREATEDB LOGIN PASSWORD %L', :'user', nullif(:'password', ''))
WHERE :has_user AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname = :'user') \gexec

SELECT format('CREATE DATABASE %I OWNER %I', :'database', :'seeder')
WHERE :has_database AND NOT EXISTS (SELECT FROM pg_database WHERE datname = :'database') \gexec
