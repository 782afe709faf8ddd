create table books (
  id serial primary key,
  title text not null unique,
  copies integer not null check (copies >= 0)
);

insert into books (title, copies) values ('Middlemarch', 1), ('Persuasion', 4);
