select max(_file) as _file, `user_id` as person, max(`event_timestamp`) as time,
    lower(`privacy_info.ads_storage`) = 'yes' as consents
from raw
where `user_id` != '(not set)' and lower(`privacy_info.ads_storage`) in ('yes', 'no')
group by person, consents
