select max(_file) as _file, lower(`Email`) as person, lower(`Email`) as email,
    max_by(coalesce(`Phone`, `Billing Phone`), `Name`) filter (where coalesce(`Phone`, `Billing Phone`) is not null) as phone
from raw
where `Email` is not null
group by lower(`Email`)
