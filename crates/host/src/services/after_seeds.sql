-- Leaves the server's user the rights that it would have in production. A superuser or an owner
-- passes by row-level security, and would seem to see the rows of other tenants.
ALTER ROLE :"user" LOGIN PASSWORD :'password';
\connect :"database"

-- Where the seeds grant it nothing, it is meant to own what they made.
SELECT NOT EXISTS (SELECT FROM pg_shdepend WHERE refobjid = role.oid AND deptype = 'a')
   AND NOT EXISTS (SELECT FROM pg_auth_members WHERE member = role.oid) AS is_owner,
   rolname = 'postgres' AS is_built_in
FROM pg_roles AS role WHERE rolname = :'user' \gset

\if :is_owner
  ALTER ROLE :"user" SUPERUSER;
  REASSIGN OWNED BY :"seeder" TO :"user";
\endif
\if :is_built_in
\else
  ALTER ROLE :"user" NOSUPERUSER;
\endif
ANALYZE;
