select _file, lower(`Email`) as person, `Created at` as time, lower(`Accepts Marketing`) in ('yes', 'true') as consents
from raw
where `Email` is not null
