select distinct _file, `userId` as person, `timestamp` as time,
    `context.consent.categoryPreferences.Advertising` = 'true' as consents
from raw
where `userId` is not null
