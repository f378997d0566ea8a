select max(_file) as _file, `userId` as person,
    max_by(`traits.email`, `timestamp`) filter (where `traits.email` is not null) as email,
    max_by(`traits.phone`, `timestamp`) filter (where `traits.phone` is not null) as phone
from raw
where `type` = 'identify' and `userId` != '' and coalesce(`traits.email`, `traits.phone`) is not null
group by person
